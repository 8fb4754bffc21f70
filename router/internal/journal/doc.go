// Package journal keeps lines in a private file of bounded size, and searches them newest first.
//
// A full file becomes <path>.1, replacing the one before. The journal outlives a torn last line, a
// full disk and a file that is deleted or moved. It knows nothing of what the lines say.
package journal
