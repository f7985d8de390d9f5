#!/usr/bin/env bash
# Gives deploy/kubernetes.yaml to a private kube-apiserver, and checks that the Job
# controller makes pods with the names and variables that it relies on. No pod runs.
# It needs root, openssl, etcd, kube-apiserver, kube-controller-manager and kubectl.
set -euo pipefail
# shellcheck source=scripts/sandbox.sh
. "$(dirname "$0")/sandbox.sh"

openssl genrsa -out accounts.key 2048 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
etcd --data-dir etcd --unsafe-no-fsync >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --token-auth-file tokens.csv \
  --bind-address 127.0.0.1 --advertise-address 192.0.2.1 --service-cluster-ip-range 198.51.100.0/24 \
  --service-account-issuer check --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  >apiserver.log 2>&1 &
export KUBECONFIG=$work/config KUBECACHEDIR=$work/cache
{
  kubectl config set-cluster check --server https://127.0.0.1:6443 --certificate-authority "$work/certs/apiserver.crt"
  kubectl config set-credentials admin --token "$token"
  kubectl config set-context check --cluster check --user admin
  kubectl config use-context check
} >/dev/null
await "the apiserver" kubectl get --raw /readyz
kube-controller-manager --kubeconfig "$KUBECONFIG" --controllers job,serviceaccount --leader-elect=false --secure-port 0 >controller.log 2>&1 &
await "the controllers" kubectl get serviceaccount default

echo "== the manifest is accepted, under the strictest pod security"
kubectl label namespace default pod-security.kubernetes.io/{enforce,warn}=restricted >/dev/null
kubectl apply --validate=strict --warnings-as-errors -f "$root/deploy/kubernetes.yaml"

echo "== the pods are the listed hosts, and have their indexes"
listed=$(kubectl get configmap trainer -o 'jsonpath={.data.TRAINER_PS_HOSTS},{.data.TRAINER_CHIEF_HOST},{.data.TRAINER_WORKER_HOSTS}' |
  tr , '\n' | sed 's/:.*//; s/$/ JOB_COMPLETION_INDEX/' | sort)
pods() {
  kubectl get pods -l app=trainer -o 'jsonpath={range .items[*]}{.spec.hostname}.{.spec.subdomain} {.spec.containers[0].env[*].name}{"\n"}{end}' | sort
}
made() { [ "$(pods)" = "$listed" ]; }
await "pods named $listed" made
pods
echo "passed under $(kube-apiserver --version)"
