import { App } from "@lxdcdk/core";
import { expect, test } from "vitest";
import { appNameFor } from "../src/init/app-name.js";

test.each([
  ["/srv/Shop_2.0/", "Shop_2.0"],
  ['/srv/my "shop" (old)', "my-shop-old"],
  ["/srv/.-hidden", "hidden"],
  ["/srv/cafe\u0301", "café"],
  [`/srv/${"𠀀".repeat(200)}`, "𠀀".repeat(128)],
  ["/srv/$$$", "app"],
  ["/", "app"],
])("the app in %j gets a valid name", (folder, name) => {
  expect(appNameFor(folder)).toBe(name);
  expect(() => new App({ name })).not.toThrow();
});
