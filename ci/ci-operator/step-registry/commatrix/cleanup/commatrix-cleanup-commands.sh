#!/bin/bash
set -o errexit -o nounset -o pipefail

# Post steps also run after a failed installation. With no kubeconfig, the suite would turn to the build cluster.
if [[ ! -s "${KUBECONFIG:-}" ]]; then
  echo "No cluster was installed, so there is nothing to clean up."
  exit 0
fi

if [[ -f "${SHARED_DIR}/proxy-conf.sh" ]]; then
  # shellcheck source=/dev/null
  source "${SHARED_DIR}/proxy-conf.sh"
fi

exec commatrix-tests cleanup --yes
