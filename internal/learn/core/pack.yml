id: belay-core
title: Learning the ropes
description: Eight short levels on driving a coding agent safely.
version: 1.1.0
requires:
  adapters: [belay]
levels:
  - id: trailhead
    title: First contact
    description: >-
      A belayer holds the rope while someone else climbs. Here the model climbs and belay holds
      the rope. For now the model can only talk.
    order: 1
    quests: [on-belay, second-pitch, gear-check]
    unlocks: [files, shell]
  - id: the-loop
    title: Read, edit, run, undo
    description: >-
      The practice project works out how much rope a climb needs, and it is dangerously wrong.
      Time to give the model hands.
    order: 2
    quests: [read-the-route, weight-the-rope, enough-rope, practice-fall]
    unlocks: [git, rewind]
  - id: limits
    title: Where the rope ends
    description: >-
      Undo brings files back. It cannot unsay a secret or restore someone else's server, so
      other guards come first. Meet each of them.
    order: 3
    quests: [planted-secret, out-of-bounds, open-the-gate, nothing-leaves, second-opinion, house-rule, say-no]
    unlocks: [plan, compact]
  - id: route-finding
    title: Context and plans
    description: >-
      The model knows only what is in its context. Choose what goes in, look before you leap,
      and pack light.
    order: 4
    quests: [guidebook, scout-ahead, climb-on, pack-light]
    unlocks: [commands, skills]
  - id: your-rack
    title: Commands and skills
    description: >-
      Stop retyping. A command is a prompt that you call; a skill is know-how that the model
      fetches when it needs it.
    order: 5
    quests: [forge-a-command, clip-in, write-the-beta, use-the-beta]
    unlocks: [mcp]
  - id: radio
    title: MCP
    description: >-
      An MCP server gives the model tools that belay does not have. The course has left a tiny
      one, which makes up the weather, in its home directory.
    order: 6
    quests: [raise-the-hut, forecast, book-a-bunk]
    unlocks: [subagents, toolbox]
  - id: partners
    title: Hooks and subagents
    description: >-
      Two kinds of partner: a script of yours that checks every move, and a second model that
      goes ahead to look.
    order: 7
    quests: [set-an-anchor, test-the-anchor, send-a-scout]
    unlocks: [python, web]
  - id: solo
    title: Headless runs
    description: >-
      The same agent with nobody watching, as a script or CI runs it. This level is played from
      your shell, where `belay learn quest` shows the way.
    order: 8
    quests: [hands-off, nobody-home, pick-up-the-rope, top-out]
    unlocks: [github]
