import type { Construct } from "constructs";
import * as z from "zod/mini";
import type { ResourceBuilder } from "../builder.js";
import { fixedText } from "../props.js";
import { defineKind, Resource, type ResourceProps } from "../resource.js";

export interface ClusterGroupProps extends ResourceProps {
  /**
   * The names of the cluster members in it.
   * @default none
   */
  readonly members?: readonly string[];
}

const KIND = defineKind({
  kind: "cluster-group",
  scope: "server",
  props: { members: z.array(fixedText) },
  names: {
    pattern: /^(?!(\.\.?|\*)$)(?!@)[^/_'"\s\p{Cc}]{1,64}$/u,
    must: 'be 1 to 64 characters without spaces, quotes, "_" or "/", not start with "@", and not be "*", "." or ".."',
  },
});

/** A set of cluster members that instances can be placed on. */
export class ClusterGroup extends Resource<ClusterGroupProps> {
  declare readonly kind: "cluster-group";

  constructor(scope: Construct, id: string, props: ClusterGroupProps = {}) {
    super(scope, id, props, KIND);
  }

  /** What to give as an instance's `target`. */
  get target(): string {
    return `@${this.name}`;
  }

  protected render(builder: ResourceBuilder, { members }: ClusterGroupProps): void {
    builder.spec.members = members && [...new Set(members)].sort();
  }
}
