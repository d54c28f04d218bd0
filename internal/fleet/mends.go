package fleet

import "coppice.dev/coppice/internal/plan"

// mends are the faults of earlier coppices for which this one replaces machines.
var mends []plan.Mend
