/** What a change does to its resource. */
export type Action =
  | "create"
  | "update"
  | "rename"
  /** To another pool or cluster member. */
  | "move"
  /** Rebuilt, or deleted and made again. */
  | "replace"
  | "restart"
  | "adopt"
  /** Gone from the code, but kept on the server. */
  | "retain"
  | "release"
  | "delete";
