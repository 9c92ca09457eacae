export { Client, type Shape, type UploadOptions, type WriteOptions } from "./client.js";
export { ConnectionError, hasCode, ServerError, unlessCode, unlessMissing } from "./errors.js";
export { type ExecOptions, type ExecResult, exec } from "./exec.js";
export {
  type InstanceRef,
  listDirectory,
  readFile,
  writeFile,
} from "./files.js";
export { connectSocket } from "./local.js";
export type { Progress } from "./operation.js";
export { apiPath } from "./path.js";
export type { ImageSource } from "./remotes/image-source.js";
export { type ConnectOptions, Remotes } from "./remotes/remotes.js";
export type { RemoteSettings } from "./remotes/settings.js";
export type { ServerInfo } from "./server.js";
export { type Entry, type FilePermissions, type Sftp, withSftp } from "./sftp.js";
export { Locks, poll, type RetryPolicy, retry } from "./waiting.js";
