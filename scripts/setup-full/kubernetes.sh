#!/usr/bin/env bash
# Helm, and a disk with the Kubernetes programs for the guest of `make e2e-cluster`.
. "$(dirname "$0")/../lib.sh"

packages=("kubernetes-"{server,node,client}"=1.34" "etcd=3.4" "kubernetes-helm=4")

build_disk() {
	local programs=$TOOLS/kubernetes-disk/programs
	rm -rf "$programs"
	mkdir -p "$programs"
	cp -lL "$TOOLS"/kubernetes/bin/{etcd,kube-apiserver,kube-controller-manager,kube-scheduler,kubelet,kubectl} "$programs"
	PATH=$PATH:/usr/sbin:/sbin mke2fs -qF -t ext4 -O ^has_journal -d "$programs" "$programs.img" 1G >/dev/null
}

apt_install e2fsprogs
conda_install kubernetes "${packages[@]}"
once kubernetes-disk "${packages[*]}" build_disk
