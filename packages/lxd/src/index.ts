export type { Manifest, Problem } from "@lxdcdk/core/manifest";
export { LxdcdkError, literalGlob, parseManifest } from "@lxdcdk/core/manifest";
export type { Deployment, WaitOptions } from "./apply/deployment.js";
export type {
  ApplyEvent,
  ApplyOptions,
  ApplyResult,
  Outcome,
  OutputValue,
  RollbackResult,
  SafetySnapshot,
} from "./apply/events.js";
export type { AttachOptions, RemoteSettings, TerminalSize } from "./client/index.js";
export {
  type AssetOptions,
  type BackupOptions,
  type BrokenLease,
  type DeployOptions,
  dependencyGraph,
  Engine,
  type EngineOptions,
  planBetween,
  type RemovalOptions,
  type RollbackOptions,
} from "./engine.js";
export type { HistoryEntry } from "./history/entries.js";
export type { ImportedApp, ImportedResource, ImportedSecret, ImportOptions } from "./import/types.js";
export type { Drift } from "./inspect/drift.js";
export type { ExecOutcome } from "./inspect/exec.js";
export type { ExplainedField, ExplainOptions, Explanation } from "./inspect/explain.js";
export type { CheckResult, InstanceHealth, StackHealth, StatusOptions, UnfinishedWork } from "./inspect/health.js";
export type { ServerKey, ServerKeys } from "./inspect/keys.js";
export type { LiveResource, LookUpOptions } from "./inspect/look-up.js";
export type { ResourceStatus, StackFilter, StackStatus } from "./inspect/stacks.js";
export type { LeaseOptions } from "./lease/watch.js";
export type { Action } from "./model/impact.js";
export { IMPACTS, type Impact } from "./model/impact.js";
export type { StackSelector } from "./observe/servers.js";
export type { DependencyGraph } from "./plan/offline.js";
export { parseSavedPlan, type SavedPlan } from "./plan/saved.js";
export type {
  Change,
  Consent,
  ConsentKind,
  FieldChange,
  MaskedField,
  PendingRestart,
  Plan,
  PlannedRollout,
  PlannedSnapshot,
  PlannedTurn,
  PlanOptions,
  Reach,
  StackEntry,
} from "./plan/types.js";
export { ConsentError, type MissingConsent, missingConsent } from "./plan/types.js";
