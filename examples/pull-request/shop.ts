import { type App, Container, Context, Stack, Stage } from "lxdcdk";

export function defineShop(app: App): void {
  const context = Context.of(app);
  const stages = [
    { name: "staging", replicas: 1 },
    { name: "prod", replicas: context.number("replicas", 2) },
  ];
  for (const { name, replicas } of stages) {
    // With a server or a project for each stage, give the stage `remote` or `project`.
    const stack = new Stack(new Stage(app, name), "shop");
    for (let number = 1; number <= replicas; number++) {
      new Container(stack, `${name}-web${number}`, {
        image: context.string("image", "images:debian/12"),
        config: { "limits.processes": 500 },
      });
    }
  }
}
