package kernel

var olderIOCalls = [...]int{}
