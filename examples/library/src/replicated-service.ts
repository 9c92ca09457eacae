import { Construct } from "constructs";
import { Container, type Limits, Network, Profile, type Ref, Volume } from "lxdcdk";
import { prefixOf, replicaAddresses } from "./subnet.js";

export interface ReplicatedServiceProps {
  /** The image of every replica. Changing it rebuilds them one at a time, and keeps their data. */
  readonly image: string;
  /** The `/24` of the service's own network, such as `"10.20.0.0/24"`. Replicas get `.11`, `.12` and so on. */
  readonly subnet: string;
  /** A command that succeeds in a healthy replica. A rolling change waits for it before it touches the next. */
  readonly healthCheck: readonly string[];
  /**
   * How many replicas there are. The volumes of those that go are kept.
   * @default 3
   */
  readonly replicas?: number;
  /**
   * The pool for root disks and data.
   * @default "default"
   */
  readonly pool?: Ref<"storage-pool">;
  /**
   * Where a replica's data volume is mounted.
   * @default "/srv/data"
   */
  readonly dataPath?: string;
  /**
   * The size of each data volume.
   * @default the pool's default
   */
  readonly dataSize?: string;
  /**
   * The limits of each replica.
   * @default 1 CPU and 512 MiB
   */
  readonly limits?: Limits;
  /**
   * The name of the network, which is at most 15 characters long.
   * @default the construct ids, followed by "-net"
   */
  readonly networkName?: string;
}

/** Containers on a network of their own, each with a fixed address and a data volume. `$PEERS` lists the addresses. */
export class ReplicatedService extends Construct {
  /** The service's network. */
  readonly network: Network;
  /** What the replicas share. A `CloudInit` on it reaches them all. */
  readonly profile: Profile;
  /** The containers, in the order of their addresses. */
  readonly replicas: readonly Container[];
  /** Their addresses, which are known at synthesis. */
  readonly addresses: readonly string[];

  constructor(scope: Construct, id: string, props: ReplicatedServiceProps) {
    super(scope, id);
    const { pool = "default", dataPath = "/srv/data" } = props;
    const prefix = prefixOf(this, props.subnet);
    this.addresses = replicaAddresses(this, prefix, props.replicas ?? 3);

    this.network = new Network(this, "net", {
      name: props.networkName,
      ipv4: { address: `${prefix}.1/24`, nat: true },
      ipv6: "none",
    });
    this.profile = new Profile(this, "base", {
      rootDisk: { pool },
      limits: { cpu: 1, memory: "512MiB", ...props.limits },
      environment: { PEERS: this.addresses.join(",") },
    });
    this.replicas = this.addresses.map((ipv4Address, index) => {
      const volume = new Volume(this, `data${index + 1}`, { pool, size: props.dataSize });
      return new Container(this, `node${index + 1}`, {
        image: props.image,
        profiles: [this.profile],
        nics: { eth0: { network: this.network, name: "eth0", ipv4Address } },
        mounts: { data: { volume, path: dataPath } },
        waitFor: { ipv4: true, command: props.healthCheck },
      });
    });
  }
}
