// Package conf turns what users type into one validated [Job], and defaults,
// the environment and flags into [Settings].
//
// A Job is plain data with every default filled in. Nothing past this package
// knows how it was spelled: Hadoop's habits are fields of the job.
package conf

import "time"

// Job is one pass of map, shuffle and reduce.
type Job struct {
	Name  string
	Input Input

	// Map is never Absent. Combine may be. Both Combine and Reduce are Absent
	// exactly when Reducers is 0, and then each split writes its own part.
	Map, Combine, Reduce Stage
	Reducers             int

	Shuffle Shuffle
	Output  Output

	// Files appear in every task's folder. No two have the same Name.
	Files []File
	// Dir is the absolute folder that the job was started from. Tasks do not
	// run there; it serves to resolve relative inputs and to word messages.
	Dir string

	// Env and ForcedEnv are NAME=VALUE lists. A task's own variables (its
	// ids, its input) replace those in Env, and ForcedEnv replaces both.
	Env, ForcedEnv []string

	// Timeout ends a program that shows no sign of life for so long; 0 is never.
	Timeout time.Duration
	// IgnoreExit keeps the output of a program that exits non-zero or is killed.
	IgnoreExit bool
	// UnreadOK lets a program leave any amount of its input unread.
	UnreadOK bool
	// RecordLimit is the size in bytes of the largest record, at most 1 GiB.
	RecordLimit int
	// ReporterPrefix starts the stderr lines that carry counters and status.
	ReporterPrefix string
}

// StageKind says what does a stage's work.
type StageKind uint8

// The kinds of stage.
const (
	Absent      StageKind = iota
	Identity              // records pass unchanged
	Command               // a user's program
	Aggregate             // built-in sums, extremes and counts; combiner and reducer only
	SelectField           // built-in choice of key and value fields; mapper and reducer only
)

// Stage is a mapper, a combiner or a reducer.
type Stage struct {
	Kind StageKind

	// Argv, Stdin and Stdout describe a Command. No shell reads Argv.
	Argv          []string
	Stdin, Stdout Framing

	// Selection describes a SelectField.
	Selection FieldSelection
	// MaxUnique, unless 0, is the highest count of distinct values that an Aggregate reducer gives.
	MaxUnique int64

	// Attempts bounds the failures of one task, and Memory is the bytes that
	// its program is declared to need, or 0. A combiner shares its mapper's.
	Attempts int
	Memory   int64
}

// Protocol is a way to put records on a pipe.
type Protocol uint8

// The protocols.
const (
	Lines      Protocol = iota // key, separator, value, LF
	KeyLines                   // key, LF; read back, the value is Null
	ValueLines                 // value, LF; stdin only
	TypedBytes                 // Hadoop's self-describing binary values
	RawBytes                   // a four-byte length before key and before value
)

// Framing is a protocol with its settings.
type Framing struct {
	Protocol Protocol
	// Separator parts key from value in Lines. It is not empty there.
	Separator string
	// KeyFields is which Separator, counted from 1, ends the key when Lines are read.
	KeyFields int
}

// Type says what the bytes of a key or a value stand for.
type Type uint8

// The types, each with the form in which gomr holds it.
const (
	Text   Type = iota // the bytes themselves
	Bytes              // the bytes themselves, shown as hex pairs
	Typed              // one whole typedbytes value
	Null               // no bytes
	Bool               // one byte
	Byte               // one signed byte
	Int                // four bytes, big-endian
	Long               // eight bytes, big-endian
	VInt               // as Int; stored in variable length
	VLong              // as Long; stored in variable length
	Float              // IEEE 754, four bytes, big-endian
	Double             // IEEE 754, eight bytes, big-endian
)

// FieldSelection picks a record's new key and value from its fields.
type FieldSelection struct {
	// Separator joins fields, and as a regular expression splits them.
	Separator string
	// Key and Value list fields, counted from 0.
	Key, Value []int
	// Rest, unless negative, adds that field and all after it to the value.
	Rest int
	// IgnoreKey takes the fields from the value alone.
	IgnoreKey bool
}

// InputFormat says how files are cut into records.
type InputFormat uint8

// The input formats, each with the key and value that it gives.
const (
	TextInput           InputFormat = iota // Long offset, Text line
	KeyValueInput                          // Text before and after KeySeparator
	NLineInput                             // as TextInput, with LinesPerSplit lines in a split
	CombineTextInput                       // as TextInput, with many files in a split
	SequenceInput                          // the file's own types
	SequenceAsTextInput                    // the file's pairs as Text
	XMLInput                               // Text from Begin through End, empty Text
)

// Subfolders says what a folder inside an input folder means.
type Subfolders uint8

// The ways to treat subfolders.
const (
	RefuseSubfolders Subfolders = iota
	SkipSubfolders
	ReadSubfolders
)

// Input names a job's files and how to read them.
type Input struct {
	// Patterns are globs, one each, absolute or relative to the job's Dir.
	Patterns   []string
	Subfolders Subfolders
	Format     InputFormat

	// SplitSize is in bytes; at 0 gomr picks one from the input's size, which
	// MinSplitSize and MaxSplitSize then bound where they are not 0.
	SplitSize, MinSplitSize, MaxSplitSize int64

	// Delimiter, unless empty, ends records in place of LF, CRLF and CR.
	Delimiter string
	// MaxLineLength, unless 0, drops and counts lines of that length or more.
	MaxLineLength int
	KeySeparator  byte
	LinesPerSplit int
	Begin, End    string
}

// KeyField selects part of a key, as sort's -k does. All count from 1.
type KeyField struct {
	Field, Char int
	// EndField 0 is the end of the key, and EndChar 0 the end of EndField.
	EndField, EndChar int
	Numeric, Reverse  bool
}

// Partitioner says which hash of a key picks its reducer.
type Partitioner uint8

// The partitioners.
const (
	HashKey    Partitioner = iota // the whole key, by its type
	HashFields                    // PartitionBy; if that is empty, the key's UTF-16 code units
)

// Shuffle says where each map output record goes, and in what order.
type Shuffle struct {
	// KeyType is the type of every key that the map stage gives.
	KeyType     Type
	Partitioner Partitioner
	PartitionBy []KeyField
	// SortBy is tried in order; then whole keys are compared by their type.
	SortBy []KeyField
	// FieldSeparator parts a key's fields. It is not empty.
	FieldSeparator string

	// BufferSize, in bytes, and FanIn, in runs, are upper bounds on one sort
	// and one merge, or 0. Neither can change a result.
	BufferSize int64
	FanIn      int
}

// OutputFormat says how records are stored in part files.
type OutputFormat uint8

// The output formats.
const (
	TextOutput OutputFormat = iota
	SequenceOutput
	NoOutput
)

// Codec is a compression format.
type Codec uint8

// The codecs.
const (
	Uncompressed Codec = iota
	Deflate            // zlib
	Gzip
	Bzip2
	Zstd
)

// Output describes the folder that a job publishes.
type Output struct {
	// Path is absolute and clean.
	Path   string
	Format OutputFormat
	// Separator parts key from value in TextOutput.
	Separator string
	Codec     Codec
	// KeyType and ValueType are what a SequenceOutput's header declares, and
	// CompressBlocks has its Codec cover runs of records, not each value.
	KeyType, ValueType Type
	CompressBlocks     bool
	// Lazy leaves out parts that hold no record.
	Lazy bool
	// MarkSuccess adds an empty _SUCCESS file.
	MarkSuccess bool
}

// File is a file, folder or archive that is shipped to every task.
type File struct {
	// Path is absolute, on the submitting machine.
	Path string
	// Name is its place in the task's folder: relative, clean and local.
	Name string
	// Unpack makes Name a folder that holds the archive's contents.
	Unpack bool
	// UnpackLimit is the most bytes that the archive may unpack to.
	UnpackLimit int64
}
