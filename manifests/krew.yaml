# "make release" adds the version and the archives, and writes the result as commatrix.yaml.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: commatrix
spec:
  homepage: https://github.com/commatrix-tests/commatrix-tests
  shortDescription: List and firewall the ports that nodes must accept
  description: |
    Derives a cluster's communication matrix: the ports that each group of its
    nodes must accept. Writes it as a table, as nftables rules or for a cloud's
    firewall, audits existing rules against it, and loads the rules on the nodes
    under an undo.
  caveats: |
    "firewall", "observe" and --host-open-ports start a privileged pod on every node.

    For shell completion, link the plugin under a second name for each client:
      ln -s kubectl-commatrix "${KREW_ROOT:-$HOME/.krew}/bin/kubectl_complete-commatrix"
      ln -s kubectl-commatrix "${KREW_ROOT:-$HOME/.krew}/bin/oc_complete-commatrix"
