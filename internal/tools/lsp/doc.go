// Package lsp asks language servers which errors an edit introduced, and where a
// name is defined or used.
//
// A problem is an error that a server reports. The baseline is the problems that the
// model need not hear of: those from before its edits, and those that it was told.
// A document is a file whose text belay has sent to a server, which then ignores the
// disk. That lets belay take the baseline after a file has been written.
//
// Servers run the project's code, which no judge has seen. They get a sandbox of their
// own, which is read-only and has no network and no credentials.
package lsp
