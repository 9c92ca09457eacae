import * as z from "zod/mini";
import type { KeyTable } from "../keys/table.js";
import { keyValues, recordOf } from "../validation/props.js";
import { givenEntries } from "./devices.js";
import { type Draft, Keys } from "./draft.js";

export interface MemberConfigProps<Config> {
  /**
   * The keys that differ between the members of a cluster, by member name.
   * @default none
   */
  readonly memberConfig?: Readonly<Record<string, Config | undefined>>;
}

export const MEMBER_CONFIG_SCHEMA = recordOf(z.optional(keyValues));

export function renderMemberConfig(draft: Draft, props: MemberConfigProps<object>, table: KeyTable): void {
  const members = givenEntries(props.memberConfig).map(([member, config]) => {
    const keys = new Keys(draft, table);
    keys.setAll(config, `memberConfig.${member}`);
    return [member, keys.toObject()] as const;
  });
  if (members.length > 0) draft.options.memberConfig = Object.fromEntries(members);
}
