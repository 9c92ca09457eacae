import type { IConstruct, MetadataEntry } from "constructs";
import {
  canonicalManifest,
  fits,
  LxdcdkError,
  type Manifest,
  manifestSchema,
  type Problem,
  type Synthesis,
} from "../manifest/index.js";
import { checkAspects, visitAspects } from "./aspects.js";
import { Collector } from "./collector.js";
import { explicitDependencies } from "./dependencies.js";
import { checkLinks } from "./links.js";
import { checkMembers } from "./members.js";
import { NameIndex } from "./name-index.js";
import { isSynthesizable, METADATA, SYNTHESIZE } from "./protocol.js";
import { callerOf, sourceOf } from "./source.js";

/** Turns an app into its manifest, in memory. Throws one `LxdcdkError` with everything that is wrong. */
export function synthesize(app: IConstruct): Synthesis {
  visitAspects(app);
  const constructs = app.node.findAll();
  const collector = new Collector();
  for (const construct of constructs) if (isSynthesizable(construct)) construct[SYNTHESIZE](collector);

  const nameIndex = new NameIndex(collector.resources.values(), collector);
  const dependencies = explicitDependencies(constructs, collector);
  checkLinks(collector, nameIndex, dependencies);
  checkMoves(collector);
  checkMembers(collector);
  const lasting = new Set(constructs.flatMap(({ node }) => node.metadata));
  checkAspects(app, collector.resources, nameIndex);
  for (const construct of constructs) collectAnnotations(construct, collector, lasting);

  const name = app.node.metadata.find(({ type }) => type === METADATA.appName)?.data as string | undefined;
  const manifest = canonicalManifest({ ...collector.toManifest(dependencies), name });
  let byPath: ReadonlyMap<string, IConstruct> | undefined;
  const at = (path: string): IConstruct => {
    // A stage has the app's empty path, so the first construct with a path counts.
    byPath ??= new Map(constructs.toReversed().map((construct) => [construct.node.path, construct]));
    return byPath.get(path) ?? app;
  };
  if (collector.errors.size === 0) checkSchema(manifest, (path, problem) => collector.error(at(path), problem));
  if (collector.errors.size > 0) throw new LxdcdkError([...collector.errors.values()]);
  return {
    manifest,
    warnings: [...collector.warnings.values()],
    keyWarnings: [...collector.keyWarnings.values()],
    assets: collector.assets,
    sourceOf: (path) => sourceOf(at(path)),
    callerOf: (path) => callerOf(at(path)),
  };
}

function checkMoves(collector: Collector): void {
  const heirs = new Map<string, string>();
  for (const { construct, manifest } of collector.resources.values()) {
    const from = manifest.lifecycle?.movedFrom;
    if (from === undefined) continue;
    const other = heirs.get(from);
    if (other === undefined) heirs.set(from, manifest.path);
    else {
      const message = `${other} has also moved from "${from}".`;
      collector.error(construct, { field: "movedFrom", message, mend: "Keep one of them." });
    }
  }
}

/** The metadata that checks added in an earlier synthesis. It cannot be removed, so it is skipped when they run again. */
const outdated = new WeakSet<MetadataEntry>();

function collectAnnotations(construct: IConstruct, collector: Collector, lasting: ReadonlySet<MetadataEntry>): void {
  for (const message of construct.node.validate()) collector.error(construct, { message });
  for (const entry of construct.node.metadata) {
    if (outdated.has(entry)) continue;
    if (!lasting.has(entry)) outdated.add(entry);
    const { type, data } = entry;
    if (type === METADATA.error) collector.error(construct, data as Problem);
    if (type === METADATA.warning) collector.warn(construct, data as Problem);
  }
}

/** Properties were checked one by one, but an override can put anything anywhere. */
function checkSchema(manifest: Manifest, report: (path: string, problem: Problem) => void): void {
  if (fits(manifestSchema, manifest)) return;
  for (const issue of manifestSchema.safeParse(manifest).error?.issues ?? []) {
    const [, stackIndex, section, index, ...field] = issue.path;
    const stack = manifest.stacks[Number(stackIndex)];
    const resource = section === "resources" ? stack?.resources[Number(index)] : undefined;
    report(resource?.path ?? stack?.name ?? "", {
      field: field.join(".").replace(/^spec\./, ""),
      message: "The server's API does not take such a value here.",
    });
  }
}
