import * as lxdcdk from "@lxdcdk/core";
import { CATALOG } from "@lxdcdk/core/catalog";
import { expect, it } from "vitest";

const { App, Container, Resource, Stack } = lxdcdk;

it("tells each class of resource from every other, also when `is` is passed on its own", () => {
  const stack = new Stack(new App(), "s");
  const host = new Container(stack, "host");
  const names = [...Object.values(CATALOG).map(({ construct }) => construct), "VirtualMachine"];
  const classes = names.map((name) => (lxdcdk as any)[name]);
  const all = classes.map((Type, index) => new Type(host, `r${index}`, {}));
  for (const [index, { is }] of classes.entries()) {
    expect(
      [...all, stack, null].filter(is).map(({ node }) => node.id),
      names[index],
    ).toEqual([`r${index}`]);
  }
  expect(all.filter(Resource.is)).toHaveLength(all.length);
});

it("tells a user's subclass from its base", () => {
  class Database extends Container {}
  const stack = new Stack(new App(), "s");
  const [plain, database] = [new Container(stack, "plain"), new Database(stack, "database")];
  expect([Database.is(plain), Database.is(database), Container.is(database)]).toEqual([false, true, true]);
});
