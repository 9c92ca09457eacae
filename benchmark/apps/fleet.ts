// One bridge, one profile and COUNT containers: running with MEMORY, or empty without it.
import { App, Container, Network, Profile, Stack } from "lxdcdk";

const { COUNT, MEMORY } = process.env;
const app = new App();
const stack = new Stack(app, "bench");
const network = new Network(stack, "benchbr0", { ipv4: { address: "10.77.0.1/24" }, ipv6: "none" });
const profile = new Profile(stack, "bench", { rootDisk: { pool: "default" }, nics: { eth0: { network } } });
for (let index = 0; index < Number(COUNT); index++) {
  const image = MEMORY === undefined ? undefined : "busybox";
  new Container(stack, `c${index}`, { image, profiles: [profile], limits: { memory: MEMORY ?? "64MiB" } });
}
app.synth();
