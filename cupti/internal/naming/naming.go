// Package naming labels CUDA kernel symbols.
package naming

// Labels says what a kernel is.
type Labels struct{ Kernel, Category, Library string }

// Describe labels a symbol.
func Describe(symbol string) Labels { return Labels{Kernel: symbol, Category: "other"} }
