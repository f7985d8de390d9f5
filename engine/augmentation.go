package engine

// An Augmentation changes each training picture at random, in a way that follows from the
// seed and the batch's number. A picture is a float32 input of shape [channels, height, width].
// Scores and predictions see the pictures as they are.
type Augmentation struct {
	// Flip mirrors half of the pictures from left to right.
	Flip bool
	// Shift moves each by up to an eighth of its height and of its width, or by one pixel if that
	// is more. The pixels at the edge are repeated into the gap.
	Shift bool
}
