import { provesImpacts } from "./support/impacts.js";
import { slow } from "./support/servers.js";

// Incus 7 enforces no limit under cgroup v1, which some machines still have. Its turn is on the emulated host.
slow("lxd").describeServers("the impact table", provesImpacts);
