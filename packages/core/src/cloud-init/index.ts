export type { CloudCommand, CloudConfig, CloudFile, CloudUser } from "./cloud-config.js";
export { compose } from "./compose.js";
export { MAX_BYTES, type Mapping } from "./document.js";
export type { CloudNetworkConfig, CloudNetworkV1, CloudNetworkV2 } from "./network-config.js";
export { type Part, readPart, type Section } from "./part.js";
