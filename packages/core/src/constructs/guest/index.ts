export type { CloudConfig, CloudFile, CloudNetworkConfig, CloudUser } from "../../cloud-init/index.js";
export { Quote } from "../../cloud-init/quote.js";
export { CloudInit, type CloudInitProps } from "../cloud-init.js";
export { GuestCommand, type GuestCommandProps } from "./command.js";
export { GuestDirectory, type GuestDirectoryProps } from "./directory.js";
export { GuestFile, type GuestFileProps } from "./file.js";
export { HealthCheck, type HealthCheckProps } from "./health-check.js";
