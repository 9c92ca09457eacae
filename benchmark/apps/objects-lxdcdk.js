import { App, Container, Stack } from "lxdcdk";

const app = new App();
const stack = new Stack(app, "bench");
for (let index = 0; index < Number(process.env.COUNT); index++) {
  new Container(stack, `c${index}`, { image: "busybox", config: { "user.a": "1", "user.b": `${index}` } });
}
app.synth();
console.log(process.resourceUsage().maxRSS);
