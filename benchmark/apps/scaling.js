// Prints the milliseconds that synthesis and planning take for COUNT containers, each depending on the FAN before it.
import { App, Container, Stack } from "lxdcdk";
import { planBetween, synth } from "lxdcdk/testing";

function appOf(count, memory) {
  const app = new App();
  const stack = new Stack(app, "bench");
  const containers = [];
  for (let index = 0; index < count; index++) {
    const container = new Container(stack, `c${index}`, { image: "busybox", limits: { memory } });
    container.node.addDependency(...containers.slice(-Number(process.env.FAN)));
    containers.push(container);
  }
  return app;
}

const run = (count) => planBetween(synth(appOf(count, "64MiB")), synth(appOf(count, "96MiB")));

// Compiling would otherwise weigh on the small case, and flatter the ratio.
run(2000);
const started = performance.now();
run(Number(process.env.COUNT));
console.log(performance.now() - started);
