# The VM test appends this to the lab's kubeadm file, which ends in its ClusterConfiguration.
# An emulated API server often takes longer to answer than a leader may take to renew its lease. The controller manager
# and the scheduler would exit, and their restarts would slow the VM further.
controllerManager:
  extraArgs:
    - {name: leader-elect-lease-duration, value: 150s}
    - {name: leader-elect-renew-deadline, value: 120s}
    - {name: leader-elect-retry-period, value: 20s}
scheduler:
  extraArgs:
    - {name: leader-elect-lease-duration, value: 150s}
    - {name: leader-elect-renew-deadline, value: 120s}
    - {name: leader-elect-retry-period, value: 20s}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
timeouts:
  # Under emulation, the control plane can need more than kubeadm's four minutes to start.
  controlPlaneComponentHealthCheck: 8m
