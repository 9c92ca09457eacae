export type { CloudConfig, CloudFile, CloudNetworkConfig, CloudUser } from "../cloud-init/index.js";
export { Quote } from "../cloud-init/quote.js";
export { CloudInit, type CloudInitProps } from "../constructs/cloud-init.js";
export { GuestCommand, type GuestCommandProps } from "../constructs/guest-command.js";
export { GuestDirectory, type GuestDirectoryProps } from "../constructs/guest-directory.js";
export { GuestFile, type GuestFileProps } from "../constructs/guest-file.js";
