import type { Json, Value } from "@lxdcdk/core/manifest";
import { devicesOf } from "../model/devices.js";
import {
  deviceField,
  deviceOf,
  type FieldId,
  type Fields,
  idsIn,
  isOn,
  isServerKey,
  labelOf,
  looksLikeCredential,
  NO_FIELDS,
  pathOf,
  sameValue,
  shrinks,
  withWrites,
} from "../model/fields.js";
import { baselineOf, checksum, type Marker, SECRET } from "../model/marker.js";
import { isBuiltIn } from "../provider/kind.js";
import { type Edit, keepsSecretAt } from "../provider/resource.js";
import { type Checksums, compareField, isReported, spelledOutDefaults } from "./compare.js";
import type { Draft } from "./draft.js";

interface Compared {
  readonly baseline: Marker["baseline"];
  /** The fields that the code now declares with the value that they had by default. The marker need not record them. */
  readonly spelledOut: Checksums;
}

/** Compares a live resource with what is desired of it, and masks what is no change. */
export function compare(draft: Draft): Compared {
  return new Comparison(draft).run();
}

class Comparison {
  private readonly before: Fields;
  private readonly wanted: Fields;
  private readonly ignores: (id: FieldId) => boolean;
  private readonly checksums: Checksums;
  private readonly spelledOut: Checksums;
  private readonly baseline: Map<FieldId, Json>;
  private readonly declaredDevices: ReadonlySet<string | undefined>;
  private readonly inherited: { readonly source: string; readonly fields?: Fields } | undefined;
  private readonly isBuiltIn: boolean;
  private readonly edits = new Map<FieldId, Edit>();
  private readonly masked = new Map<FieldId, string>();

  constructor(private readonly draft: Draft) {
    const { kind, desired, live, before = NO_FIELDS } = draft;
    const marker = desired?.adopts ? undefined : live?.marker;
    this.before = before;
    this.wanted = desired?.fields ?? NO_FIELDS;
    this.ignores = desired?.ignores ?? (() => false);
    this.spelledOut = marker ? spelledOutDefaults(draft, marker) : {};
    this.checksums = {
      ...this.spelledOut,
      ...Object.fromEntries([...(draft.pinned?.keys() ?? [])].map((id) => [id, ""])),
      ...marker?.declared,
    };
    this.declaredDevices = new Set(devicesOf(this.wanted).keys());
    this.inherited = kind.schema.inherited?.(draft);
    this.isBuiltIn = isBuiltIn(kind, draft.address);

    const lacksBaseline = !marker || marker.unfinished?.create;
    const found = this.isBuiltIn ? this.valuesTakenOver() : lacksBaseline ? before : NO_FIELDS;
    const claimed =
      this.isBuiltIn || found.size === 0
        ? NO_FIELDS
        : new Map([...this.wanted, ...idsIn(this.checksums).map((id) => [id, ""] as const)]);
    this.baseline = new Map(
      Object.entries({ ...baselineOf(found, claimed, live?.marker), ...marker?.baseline }) as [FieldId, Json][],
    );
    // What a key had before it was declared secret is most likely that secret, or an earlier one.
    for (const id of this.isBuiltIn ? found.keys() : []) {
      if (draft.graph.isSecret(this.wanted.get(id))) this.baseline.set(id, null);
    }
  }

  run(): Compared {
    const { before, wanted, checksums, draft } = this;
    const toPutBack = this.isBuiltIn ? this.baseline.keys() : [];
    for (const id of new Set([...wanted.keys(), ...idsIn(checksums), ...before.keys(), ...toPutBack])) {
      const value = wanted.get(id);
      // A pinned value is temporary, so it goes even under ignoreChanges.
      if (this.ignores(id) && !draft.pinned?.has(id)) this.mask(id, "under ignoreChanges");
      else if (value !== undefined) this.addEdit(compareField(draft, id, value, checksums));
      else if (Object.hasOwn(checksums, id) || (this.isBuiltIn && this.baseline.has(id))) this.drop(id);
      else this.compareUndeclared(id);
    }
    this.removeDevicesWhole();
    this.keepDriftThatIsUnsafeToRevert();

    draft.edits = [...this.edits.values()];
    draft.after = draft.edits.length > 0 ? withWrites(before, draft.edits) : before;
    draft.masked = this.masked;
    const baseline = this.baseline.size > 0 ? Object.fromEntries(this.baseline) : undefined;
    return { baseline, spelledOut: this.spelledOut };
  }

  /** What a built-in resource has now in the keys and devices that the stack is about to own. */
  private valuesTakenOver(): Fields {
    const owned = new Set(idsIn(this.checksums).map((id) => deviceOf(id) ?? id));
    const isClaimed = (id: FieldId): boolean => this.wanted.has(id) || this.declaredDevices.has(deviceOf(id));
    return new Map([...this.before].filter(([id]) => isClaimed(id) && !owned.has(deviceOf(id) ?? id)));
  }

  /** Plans the removal of a field that has left the code. */
  private drop(id: FieldId): void {
    const { kind } = this.draft;
    const wasDefault = this.checksums[id] === checksum(kind.schema.defaults?.get(id) ?? null);
    if (!isReported(kind, id) && wasDefault) return;
    if (!isReported(kind, id)) this.edit(id, undefined, "code");
    else if (this.isBuiltIn && this.declaredDevices.has(deviceOf(id))) this.editIfDifferent(id, undefined, "code");
    else this.fallBack(id);
  }

  /**
   * Returns a field to the pool's default, or to what a built-in resource had. It stays where the server would have
   * chosen it.
   */
  private fallBack(id: FieldId): void {
    const { draft, baseline, inherited, isBuiltIn } = this;
    const actual = this.before.get(id);
    const trustsBaseline = isBuiltIn || (inherited && !inherited.fields);
    const fallback = inherited?.fields?.get(id) ?? (trustsBaseline ? baseline : draft.kind.schema.defaults)?.get(id);
    const stays =
      fallback === null ||
      draft.kind.schema.isFixed(id) ||
      (fallback === undefined && draft.kind.schema.serverChooses(id, this.before));
    const result = stays ? actual : fallback;
    this.editIfDifferent(id, result, "code");
    baseline.delete(id);
    if (isBuiltIn || result === undefined) return;
    const recorded = baselineOf(new Map([[id, result]]), NO_FIELDS, stays ? draft.live?.marker : undefined)?.[id];
    if (recorded !== undefined) baseline.set(id, recorded);
  }

  private compareUndeclared(id: FieldId): void {
    const { draft, baseline, inherited } = this;
    const actual = this.before.get(id);
    const original = baseline.get(id);
    const keepsDrift = this.isBuiltIn || draft.desired?.manifest.lifecycle?.drift === "keep";
    if (isServerKey(id)) this.mask(id, "the server's own");
    else if (inherited?.fields && sameValue(inherited.fields.get(id), actual)) this.mask(id, inherited.source);
    else if (original === null || sameValue(original, actual)) this.mask(id, "there from the start");
    else if (draft.kind.schema.isFixed(id)) this.mask(id, "chosen by the server");
    else if (keepsDrift && !this.declaredDevices.has(deviceOf(id))) this.mask(id, "not declared, and kept");
    else this.editIfDifferent(id, original, "drift");
  }

  /** A device whose type is removed loses all its keys. */
  private removeDevicesWhole(): void {
    if (this.edits.size === 0) return;
    for (const id of this.before.keys()) {
      const removal = this.removalOfDevice(id);
      if (!removal || (this.edits.has(id) && this.edits.get(id)?.after === undefined)) continue;
      this.masked.delete(id);
      this.baseline.delete(id);
      this.edit(id, undefined, removal.cause);
    }
  }

  private removalOfDevice(id: FieldId): Edit | undefined {
    const device = deviceOf(id);
    const edit = device === undefined ? undefined : this.edits.get(deviceField(device, "type"));
    return edit?.after === undefined ? edit : undefined;
  }

  private keepDriftThatIsUnsafeToRevert(): void {
    for (const edit of [...this.edits.values()]) {
      // A rollback leaves a disk as large as it has become.
      const isUndone = this.draft.desired?.rollback !== undefined && shrinksDisk(edit) && edit.after !== undefined;
      const harm = (edit.cause === "drift" || isUndone) && harmOf(edit);
      if (!harm) continue;
      const device = this.removalOfDevice(edit.id) && deviceOf(edit.id);
      for (const id of [...this.edits.keys()]) {
        if (id !== edit.id && (device === undefined || deviceOf(id) !== device)) continue;
        this.edits.delete(id);
        this.mask(id, "changed by hand, and kept");
      }
      this.draft.graph.notice(this.draft, {
        field: labelOf(edit.id),
        message: `It was set to ${edit.before}${isUndone ? "" : " by hand"}, and stays: going back ${harm}.`,
        mend: "Declare that value.",
      });
    }
  }

  private mask(id: FieldId, source: string): void {
    if (this.before.has(id)) this.masked.set(id, source);
  }

  private editIfDifferent(id: FieldId, after: Value | undefined, cause: Edit["cause"]): void {
    if (!sameValue(this.before.get(id), after)) this.edit(id, after, cause);
  }

  private edit(id: FieldId, after: Value | undefined, cause: Edit["cause"]): void {
    const secret = this.draft.live?.marker?.declared[id] === SECRET || (cause === "drift" && looksLikeCredential(id));
    this.addEdit({ id, before: this.before.get(id), after, cause, impact: "none", secret });
  }

  private addEdit(edit: Edit | undefined): void {
    if (!edit) return;
    // An empty checksum marks a pinned value, which was copied from a profile, where it may have been a secret.
    const isPinnedSecret = this.checksums[edit.id] === "" && keepsSecretAt(this.draft, edit.id);
    this.edits.set(edit.id, isPinnedSecret ? { ...edit, secret: true } : edit);
  }
}

function shrinksDisk(edit: Edit): boolean {
  return pathOf(edit.id).at(-1) === "size" && (edit.after === undefined || shrinks(edit));
}

function harmOf(edit: Edit): string | undefined {
  if (shrinksDisk(edit)) return "could shrink the disk";
  return liftsServerProtection(edit) ? "would lift a protection" : undefined;
}

export function liftsServerProtection({ id, before, after }: Edit): boolean {
  return labelOf(id).startsWith("security.protection.") && isOn(before) && !isOn(after);
}
