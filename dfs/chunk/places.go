package chunk

// Holder names the agent in whose store a chunk is.
type Holder string

// Places lists the holders of some chunks.
type Places map[ID][]Holder

// Copy is a chunk in one holder's store.
type Copy struct {
	Chunk ID
	// Holder is empty for the store of whoever tells of the copy.
	Holder Holder
}

// UnreadError says that copies are missing, damaged or out of reach, and that
// there was no other to turn to.
type UnreadError struct {
	Copies []Copy
	Err    error
}

func (e *UnreadError) Error() string { return e.Err.Error() }

func (e *UnreadError) Unwrap() error { return e.Err }
