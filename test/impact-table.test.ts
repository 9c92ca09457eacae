import { IS_INCUS_7 } from "./support/daemons.js";
import { provesImpacts } from "./support/impacts.js";
import { describeOneServer, usually } from "./support/servers.js";

// Incus 7 enforces no limit under cgroup v1, which some machines still have. The emulated host tests it under cgroup v2.
if (IS_INCUS_7) describeOneServer("lxd", "the impact table", provesImpacts);
else usually("lxd").describeServers("the impact table", provesImpacts);
