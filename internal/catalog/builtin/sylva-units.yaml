# Units that Sylva's chart turns on, and whose absence would change a machine.

units:
  longhorn:
    enabled: '{{ tuple . "capm3" | include "coppice.uses-provider" }}'
