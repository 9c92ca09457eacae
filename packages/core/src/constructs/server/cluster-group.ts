import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import { defineKind } from "../definition.js";
import type { Named } from "../reference.js";
import type { ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

export interface ClusterGroupProps extends ResourceProps {
  /**
   * The names of the cluster members in it.
   * @default none
   */
  readonly members?: readonly string[];
}

const KIND = defineKind(CATALOG["cluster-group"]);

/**
 * A set of cluster members that instances can be placed on.
 * @example
 * const fast = new ClusterGroup(stack, "fast", { members: ["node1", "node2"] });
 * new Container(stack, "db", { image: "images:debian/12", target: fast.target });
 */
export class ClusterGroup extends Resource<ClusterGroupProps> {
  static override readonly is = kindTest<ClusterGroup>(KIND);

  /** A group that the app does not declare. */
  static fromName(_scope: Construct, name: string): Named<"cluster-group"> {
    return { kind: "cluster-group", name };
  }

  declare readonly kind: "cluster-group";

  constructor(scope: Construct, id: string, props: ClusterGroupProps = {}) {
    super(scope, id, props, KIND);
  }

  /** What to give as an instance's `target`. */
  get target(): string {
    return `@${this.name}`;
  }
}
