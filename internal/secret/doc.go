// Package secret is the one answer to "is this secret?", and says what is shown in a secret's place.
//
//   - A Kind is what a file's path says: that the file is ordinary, that it is secret, or that its content
//     decides. Names gives a path's Kind, and Kind.IsSecret adds the content. A file that its path says nothing
//     about is of the kind Found if git ignores it and it holds a credential.
//   - A Tracker adds where a file came from. It is no secret if a package ships it, or if its content has a
//     source: the person committed it, or the model or one of its commands wrote it. Writes tells which did.
//   - A secret file stays secret wherever it is moved or linked. Its origin is the path that made it secret.
//   - A stand-in is what commands see in place of a secret file. A dummy takes the place of one value in it.
//   - A value is public if the person committed it in a file that is no secret.
//   - To scrub a tool's settings is to take the credentials out and keep the rest.
//   - A Redactor knows secret values, from files and variables, and replaces them in text.
//
// The package hides nothing itself: the sandbox mounts the stand-ins, and the tools refuse the files.
package secret
