// The names and types of the keys that LXD or Incus knows.

// biome-ignore format: a list of names
export const POOL_KEYS = {
  boolean: [
    "alletra.wsapi.verify", "ceph.osd.force_reuse", "ceph.rbd.clone_copy", "ceph.rbd.du", "cephfs.create_missing",
    "cephfs.fscache", "drbd.auto_add_quorum_tiebreaker", "lvm.use_thinpool", "lvm.vg.force_reuse",
    "powerflex.gateway.verify", "powerflex.snapshot_copy", "powerstore.gateway.verify", "pure.gateway.verify",
    "rsync.compression", "source.recover", "source.wipe", "truenas.allow_insecure", "truenas.clone_copy",
    "truenas.force_reuse", "zfs.export",
  ],
  integer: ["linstor.resource_group.place_count"],
  size: ["lvm.metadata_size", "lvm.thinpool_metadata_size", "size"],
  text: [
    "alletra.cpg", "alletra.mode", "alletra.target", "alletra.user.name", "alletra.user.password", "alletra.wsapi",
    "block.type", "btrfs.create_options", "btrfs.mount_options", "ceph.cluster_name", "ceph.osd.data_pool_name",
    "ceph.osd.pg_name", "ceph.osd.pg_num", "ceph.osd.pool_name", "ceph.osd.pool_size", "ceph.rbd.features",
    "ceph.user.name", "cephfs.cluster_name", "cephfs.data_pool", "cephfs.meta_pool", "cephfs.osd_pg_num",
    "cephfs.osd_pool_size", "cephfs.path", "cephfs.user.name", "cephobject.bucket.name_prefix",
    "cephobject.bucket_name_prefix", "cephobject.cluster_name", "cephobject.radosgw.endpoint",
    "cephobject.radosgw.endpoint_cert_file", "cephobject.user.name", "drbd.auto_diskful", "drbd.on_no_quorum",
    "linstor.resource_group.name", "linstor.resource_group.storage_pool", "linstor.volume.prefix", "lvm.thinpool_name",
    "lvm.vg_name", "powerflex.domain", "powerflex.gateway", "powerflex.mode", "powerflex.pool", "powerflex.sdt",
    "powerflex.user.name", "powerflex.user.password", "powerstore.gateway", "powerstore.mode", "powerstore.target",
    "powerstore.user.name", "powerstore.user.password", "pure.api.token", "pure.gateway", "pure.mode", "pure.target",
    "rsync.bwlimit", "source", "truenas.api_key", "truenas.config", "truenas.dataset", "truenas.host",
    "truenas.initiator", "truenas.portal", "zfs.clone_copy", "zfs.pool_name",
  ],
} as const;

// biome-ignore format: a list of names
export const VOLUME_KEYS = {
  boolean: [
    "drbd.auto_add_quorum_tiebreaker", "linstor.remove_snapshots", "lvmcluster.remove_snapshots", "security.shared",
    "security.shifted", "security.unmapped", "truenas.remove_snapshots", "truenas.use_refquota", "zfs.block_mode",
    "zfs.delegate", "zfs.promote", "zfs.remove_snapshots", "zfs.reserve_space", "zfs.use_refquota",
  ],
  integer: ["initial.gid", "initial.uid"],
  size: ["lvm.stripes.size", "size"],
  text: [
    "block.create_options", "block.filesystem", "block.mount_options", "block.type", "btrfs.compression",
    "drbd.auto_diskful", "drbd.on_no_quorum", "initial.mode", "lvm.stripes", "security.size", "snapshots.expiry",
    "snapshots.expiry.manual", "snapshots.pattern", "snapshots.schedule", "truenas.blocksize", "zfs.blocksize",
  ],
} as const;
