package conf

import (
	"slices"
	"strconv"
	"strings"
)

const writables = "org.apache.hadoop.io."

// typeClasses holds the Java class of each [Type].
var typeClasses = [...]string{
	Text:   writables + "Text",
	Bytes:  writables + "BytesWritable",
	Typed:  "org.apache.hadoop.typedbytes.TypedBytesWritable",
	Null:   writables + "NullWritable",
	Bool:   writables + "BooleanWritable",
	Byte:   writables + "ByteWritable",
	Int:    writables + "IntWritable",
	Long:   writables + "LongWritable",
	VInt:   writables + "VIntWritable",
	VLong:  writables + "VLongWritable",
	Float:  writables + "FloatWritable",
	Double: writables + "DoubleWritable",
}

// String returns the short name of the type's Java class, such as "LongWritable".
func (t Type) String() string {
	if t == Packed {
		return "msgpack"
	}
	if int(t) >= len(typeClasses) {
		return "Type(" + strconv.Itoa(int(t)) + ")"
	}
	return shortName(typeClasses[t])
}

// Class returns the full name of the type's Java class.
func (t Type) Class() string { return typeClasses[t] }

// TypeOfClass returns the type that has the given full Java class name.
func TypeOfClass(class string) (Type, bool) {
	i := slices.Index(typeClasses[:], class)
	return Type(max(i, 0)), i >= 0
}

// shortName returns a Java class's name without its package.
func shortName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }
