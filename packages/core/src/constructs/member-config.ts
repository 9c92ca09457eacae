import * as z from "zod/mini";
import type { ResourceBuilder } from "./builder.js";
import { Keys } from "./builder.js";
import { givenEntries, keyValues, recordOf } from "./props.js";

export interface MemberConfigProps<Config> {
  /**
   * The keys that differ between the members of a cluster, by member name.
   * @default none
   */
  readonly memberConfig?: Readonly<Record<string, Config | undefined>>;
}

export const MEMBER_CONFIG_SCHEMA = recordOf(z.optional(keyValues));

export function renderMemberConfig(builder: ResourceBuilder, props: MemberConfigProps<object>): void {
  const members = givenEntries(props.memberConfig).map(([member, config]) => {
    const keys = new Keys(builder, builder.config.table);
    keys.setAll(config, `memberConfig.${member}`);
    return [member, keys.toObject()] as const;
  });
  if (members.length > 0) builder.options.memberConfig = Object.fromEntries(members);
}
