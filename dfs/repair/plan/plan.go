// Package plan decides where replicas go, and which to copy or delete.
package plan
