// DEPTH layers of COUNT profiles, each of which depends on one in the layer before.
import { App, Profile, Stack } from "lxdcdk";

const { COUNT, DEPTH } = process.env;
const app = new App();
const stack = new Stack(app, "bench");
for (let column = 0; column < Number(COUNT); column++) {
  const layers = Array.from({ length: Number(DEPTH) }, (_, layer) => new Profile(stack, `p${column}-${layer}`));
  for (const [layer, profile] of layers.entries()) profile.node.addDependency(...layers.slice(0, layer).slice(-1));
}
app.synth();
