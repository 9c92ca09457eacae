// Builds the rigs that the cache lacks, so that no test's time limit has to cover that.
import { buildDebianPackages } from "./debian-guest.js";
import { buildHost } from "./host/index.js";
import { incus7 } from "./incus-7.js";

await Promise.all([buildDebianPackages(), incus7(), process.env.LXDCDK_TEST_ALL && buildHost()]);
