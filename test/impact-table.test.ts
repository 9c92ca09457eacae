import { provesImpacts } from "./support/impacts.js";
import { usually } from "./support/servers.js";

// Incus 7 enforces no limit under cgroup v1, which some machines still have. Its turn is on the emulated host.
usually("lxd").describeServers("the impact table", provesImpacts);
