import { holdsSecret, type Value } from "@lxdcdk/core/manifest";
import { deviceOf, textAt } from "../model/fields.js";
import { SECRET } from "../model/marker.js";
import type { Draft } from "./draft.js";

/** Whether a resource, or one that it takes values from, has a secret in this field. Without a field: in any. */
export function keepsSecretAt(draft: Draft, id?: string): boolean {
  const sources = (["before", "after"] as const).flatMap((when) => draft.scene.links(draft, when));
  return [draft, ...sources.flatMap(({ target }) => target ?? [])].some(({ live, marker, declared }) => {
    // The planned marker also knows of the secrets that a resource reads from others.
    const markers = [live?.marker?.declared ?? {}, marker?.declared ?? {}];
    const stamps = markers.flatMap((stamps) => (id === undefined ? Object.values(stamps) : stamps[id]));
    return (
      stamps.includes(SECRET) || holdsSecret(id === undefined ? declared?.resource.spec : declared?.wanted.get(id))
    );
  });
}

/** Whether a declared value is a secret. An overridden device has its other keys from a profile, as plain text. */
export function isSecretField(draft: Draft, id: string, value: Value | undefined): boolean {
  if (draft.scene.isSecret(value)) return true;
  const overrides = draft.declared?.resource.options?.deviceOverrides;
  return overrides !== undefined && Object.hasOwn(overrides, deviceOf(id) ?? "") && keepsSecretAt(draft, id);
}

/** The values that a resource has on the server in the fields that its marker calls secret. */
export function storedSecretsOf({ live }: Draft): string[] {
  const stamps = live?.marker?.declared ?? {};
  return Object.keys(stamps).flatMap((id) => (stamps[id] === SECRET && textAt(live?.fields, id)) || []);
}
