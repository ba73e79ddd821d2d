// Package secret is the one answer to "is this secret?", and says what is shown in a secret's place.
//
//   - A Kind is what a file's path says: that the file is ordinary, that it is secret, or that its content
//     decides. Names gives a path's Kind, and Kind.IsSecret adds the content.
//   - A Tracker knows the files that were found to be secret. Such a file stays secret wherever it is moved or
//     linked. Its origin is the path that made it secret.
//   - A stand-in is what commands see in place of a secret file.
//   - To scrub a tool's settings is to take the credentials out and keep the rest.
//   - A Redactor knows secret values, from files and variables, and replaces them in text.
//
// The package hides nothing itself: the sandbox mounts the stand-ins, and the tools refuse the files.
package secret
