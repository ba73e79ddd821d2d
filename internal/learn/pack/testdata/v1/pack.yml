id: sampler
title: Sampler
description: One quest with a check of every type.
version: 1.0.0
requires:
  adapters: [belay]
  features: [shell]
levels:
  - id: one
    title: One
    description: The only level.
    order: 0
    quests: [all]
    unlocks: [web]
