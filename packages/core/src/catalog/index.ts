export * from "./devices.js";
export * from "./facts.js";
export { TUNNELS } from "./kinds/base.js";
export * from "./kinds/index.js";
export {
  ACL_RULE,
  BACKEND,
  FORWARD_PORT,
  INTEGRATION_KEYS,
  LISTENER_PORT,
  LOAD_BALANCER_PORT,
  PEER,
} from "./kinds/networking.js";
export { PERMISSION } from "./kinds/server.js";
export * from "./known-keys.js";
export * from "./metadata.js";
export * from "./names.js";
export * from "./properties.js";
export * from "./values.js";
