export type { SandboxServer } from "./host.js";
export { type Sandbox, type SandboxOptions, startSandbox } from "./sandbox.js";
