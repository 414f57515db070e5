package replica

import "syscall"

const directFlag = syscall.O_DIRECT
