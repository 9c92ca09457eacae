// Profiles apply in order, and the last one to set a key wins. `lxdcdk explain batch` shows which did.
import { App, Container, Profile, Stack } from "lxdcdk";

const app = new App();
const stack = new Stack(app, "stacked-profiles");

const small = new Profile(stack, "small", { limits: { cpu: 1, memory: "128MiB" } });
const roomy = new Profile(stack, "roomy", { limits: { memory: "512MiB" } });

new Container(stack, "batch", { image: "busybox", profiles: ["default", small, roomy] }); // 512MiB
new Container(stack, "cron", { image: "busybox", profiles: ["default", roomy, small] }); // 128MiB

app.synth();
