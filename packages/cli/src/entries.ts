// The entry points of the package. They are in one bundle, so they share their classes, and each is run on first use.
export const index = (): unknown => require("@lxdcdk/core");
export const testing = (): unknown => require("./testing/index.js");
export const engine = (): unknown => require("@lxdcdk/lxd");
export const sandbox = (): unknown => require("@lxdcdk/lxd/sandbox");
export const cli = (): unknown => require("./main.js");
