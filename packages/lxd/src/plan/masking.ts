import type { Json, Value } from "@lxdcdk/core/manifest";
import { baselineOf, isServersOwn, looksLikeCredential } from "../kinds/baseline.js";
import type { Draft, Edit } from "../kinds/draft.js";
import { keepsSecretAt } from "../kinds/secrecy.js";
import { shrinks } from "../kinds/sizes.js";
import { deviceField, deviceOf, type Fields, isOn, labelOf, pathOf, sameValue, withChanges } from "../model/fields.js";
import { type Marker, SECRET } from "../model/marker.js";
import { compareDeclared, isReported, type Stamps } from "./declared-fields.js";

const NOTHING: Fields = new Map();

/** Compares a live resource with what is declared of it, and masks what is no change. Gives its new baseline. */
export function compare(draft: Draft): Marker["baseline"] {
  return new Comparison(draft).run();
}

class Comparison {
  private readonly before: Fields;
  private readonly wanted: Fields;
  private readonly ignores: (id: string) => boolean;
  private readonly stamps: Stamps;
  private readonly baseline: Map<string, Json>;
  private readonly declaredDevices: ReadonlySet<string | undefined>;
  private readonly inherited: { readonly source: string; readonly fields?: Fields } | undefined;
  private readonly isShared: boolean;
  private readonly edits = new Map<string, Edit>();
  private readonly masked = new Map<string, string>();

  constructor(private readonly draft: Draft) {
    const { kind, declared, live, before = NOTHING } = draft;
    const marker = declared?.adopts ? undefined : live?.marker;
    this.before = before;
    this.wanted = declared?.wanted ?? NOTHING;
    this.ignores = declared?.ignores ?? (() => false);
    this.stamps = { ...Object.fromEntries([...(draft.held?.keys() ?? [])].map((id) => [id, ""])), ...marker?.declared };
    this.declaredDevices = new Set([...this.wanted.keys()].flatMap((id) => deviceOf(id) ?? []));
    this.inherited = kind.inherited?.(draft);
    this.isShared = kind.isShared(draft.address);

    const isFirstSight = !marker || marker.unfinished?.create;
    const found = this.isShared ? this.valuesTakenOver() : isFirstSight ? before : NOTHING;
    const claimed = this.isShared ? NOTHING : new Map([...this.wanted, ...Object.entries(this.stamps)]);
    this.baseline = new Map(Object.entries({ ...baselineOf(found, claimed, live?.marker), ...marker?.baseline }));
    // What a key had before it was declared secret is most likely that secret, or an earlier one.
    for (const id of this.isShared ? found.keys() : []) {
      if (draft.scene.isSecret(this.wanted.get(id))) this.baseline.set(id, null);
    }
  }

  run(): Marker["baseline"] {
    const { before, wanted, stamps, draft } = this;
    const owed = this.isShared ? this.baseline.keys() : [];
    for (const id of new Set([...wanted.keys(), ...Object.keys(stamps), ...before.keys(), ...owed])) {
      const value = wanted.get(id);
      // A held value is only lent, and must not stay for good.
      if (this.ignores(id) && !draft.held?.has(id)) this.mask(id, "under ignoreChanges");
      else if (value !== undefined) this.keep(compareDeclared(draft, id, value, stamps));
      else if (Object.hasOwn(stamps, id) || (this.isShared && this.baseline.has(id))) this.drop(id);
      else this.judgeUndeclared(id);
    }
    this.removeDevicesWhole();
    this.spareWhatDriftMayNotUndo();

    draft.edits = [...this.edits.values()];
    draft.after = draft.edits.length > 0 ? withChanges(before, draft.edits) : before;
    for (const [id, source] of this.masked) draft.masked.push({ id, source });
    return this.baseline.size > 0 ? Object.fromEntries(this.baseline) : undefined;
  }

  /** What a shared resource has now in the keys and devices that the stack is about to own. */
  private valuesTakenOver(): Fields {
    const owned = new Set(Object.keys(this.stamps).map((id) => deviceOf(id) ?? id));
    const isClaimed = (id: string): boolean => this.wanted.has(id) || this.declaredDevices.has(deviceOf(id));
    return new Map([...this.before].filter(([id]) => isClaimed(id) && !owned.has(deviceOf(id) ?? id)));
  }

  /** A field that has left the code. */
  private drop(id: string): void {
    if (!isReported(this.draft.kind, id)) this.edit(id, undefined, "code");
    else if (this.isShared && this.declaredDevices.has(deviceOf(id))) this.change(id, undefined, "code");
    else this.fallBack(id);
  }

  /** To the pool's default, or to what a shared resource had; or it stays, where the server would have chosen. */
  private fallBack(id: string): void {
    const { draft, baseline, inherited, isShared } = this;
    const actual = this.before.get(id);
    const trustsBaseline = isShared || (inherited && !inherited.fields);
    const fallback = inherited?.fields?.get(id) ?? (trustsBaseline ? baseline.get(id) : undefined);
    const stays =
      fallback === null ||
      draft.kind.isFixed(id) ||
      (fallback === undefined && draft.kind.serverChooses(id, this.before));
    const result = stays ? actual : fallback;
    this.change(id, result, "code");
    baseline.delete(id);
    if (isShared || result === undefined) return;
    const recorded = baselineOf(new Map([[id, result]]), NOTHING, stays ? draft.live?.marker : undefined)?.[id];
    if (recorded !== undefined) baseline.set(id, recorded);
  }

  private judgeUndeclared(id: string): void {
    const { draft, baseline, inherited } = this;
    const actual = this.before.get(id);
    const original = baseline.get(id);
    const keepsDrift = this.isShared || draft.declared?.resource.lifecycle?.drift === "keep";
    if (isServersOwn(id)) this.mask(id, "the server's own");
    else if (inherited?.fields && sameValue(inherited.fields.get(id), actual)) this.mask(id, inherited.source);
    else if (original === null || sameValue(original, actual)) this.mask(id, "there from the start");
    else if (draft.kind.isFixed(id)) this.mask(id, "chosen by the server");
    else if (keepsDrift && !this.declaredDevices.has(deviceOf(id))) this.mask(id, "not declared, and kept");
    else this.change(id, original, "drift");
  }

  /** What is left of a device without its type is no device. */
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

  private removalOfDevice(id: string): Edit | undefined {
    const device = deviceOf(id);
    const edit = device === undefined ? undefined : this.edits.get(deviceField(device, "type"));
    return edit?.after === undefined ? edit : undefined;
  }

  private spareWhatDriftMayNotUndo(): void {
    for (const edit of [...this.edits.values()]) {
      const harm = edit.cause === "drift" && harmOf(edit);
      if (!harm) continue;
      const device = this.removalOfDevice(edit.id) && deviceOf(edit.id);
      for (const id of [...this.edits.keys()]) {
        if (id !== edit.id && (device === undefined || deviceOf(id) !== device)) continue;
        this.edits.delete(id);
        this.mask(id, "changed by hand, and kept");
      }
      this.draft.scene.notice(this.draft, {
        field: labelOf(edit.id),
        message: `It was set to ${edit.before} by hand, and stays: going back ${harm}.`,
        mend: "Declare that value.",
      });
    }
  }

  private mask(id: string, source: string): void {
    if (this.before.has(id)) this.masked.set(id, source);
  }

  private change(id: string, after: Value | undefined, cause: Edit["cause"]): void {
    if (!sameValue(this.before.get(id), after)) this.edit(id, after, cause);
  }

  private edit(id: string, after: Value | undefined, cause: Edit["cause"]): void {
    const secret = this.draft.live?.marker?.declared[id] === SECRET || (cause === "drift" && looksLikeCredential(id));
    this.keep({ id, before: this.before.get(id), after, cause, impact: "none", secret });
  }

  private keep(edit: Edit | undefined): void {
    if (!edit) return;
    // An empty stamp marks a value that was copied from elsewhere, where it may have been a secret.
    const isBorrowedSecret = this.stamps[edit.id] === "" && keepsSecretAt(this.draft, edit.id);
    this.edits.set(edit.id, isBorrowedSecret ? { ...edit, secret: true } : edit);
  }
}

function harmOf(edit: Edit): string | undefined {
  const key = pathOf(edit.id).at(-1) ?? "";
  if (key === "size" && (edit.after === undefined || shrinks(edit))) return "could shrink the disk";
  return liftsServerProtection(edit) ? "would lift a protection" : undefined;
}

export function liftsServerProtection({ id, before, after }: Edit): boolean {
  return labelOf(id).startsWith("security.protection.") && isOn(before) && !isOn(after);
}
