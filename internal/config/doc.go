// Package config turns flags, the environment, the user's files and a project's
// files into one Config.
//
//   - Paths say where belay runs and keeps its files. They need no settings, so
//     that some commands work while the settings are broken.
//   - Settings mirror settings.toml. One parsed file is a document, and each value
//     that it sets is an entry. A loader applies the entries in order, from the
//     user's to the flags'.
//   - A profile is a named set of entries that --profile adds.
//   - Trust is the user's acceptance of a project's files, stored as a hash of them
//     and of the scripts that they name. Without it a project may only tighten: make
//     a setting stricter.
//   - A program is a hook, an MCP server or a key command. belay starts these on the
//     user's behalf, so the model must not be able to change their scripts.
//   - Approvals are the "always allow" answers given in one checkout.
package config
