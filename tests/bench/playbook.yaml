# Each host goes at its own pace within a play; the master's init overlaps the workers' preparation.
- hosts: all
  become: true
  strategy: free
  tasks:
    - copy: {src: "files/{{ item }}", dest: /usr/local/bin/, mode: "755"}
      loop: [runc, kubeadm, kubelet, kubectl, on-host]
    - file: {path: "{{ item }}", state: directory}
      loop: [/opt/cni/bin, /etc/cni/net.d]
    - copy: {src: "files/{{ item }}", dest: /root/}
      loop: [containerd.tgz, cni.tgz, etc.tar]
    # The unarchive module would read each archive several times.
    - shell: >
        cd /root && tar -xzf containerd.tgz -C /usr/local && tar -xzf cni.tgz -C /opt/cni/bin &&
        tar -xf etc.tar -C / --no-overwrite-dir && sysctl net.ipv4.ip_forward=1 && systemctl enable kubelet
    - systemd_service: {name: containerd, state: started, enabled: true}
    - command: on-host {{ 'pull_for_master init' if inventory_hostname == 'm1' else 'pull_for_worker' }}

- hosts: all
  become: true
  tasks:
    - slurp: {src: /etc/kubernetes/pki/ca.crt}
      register: authority
      delegate_to: m1
      run_once: true
    - command:
        cmd: on-host {{ '' if inventory_hostname == 'm1' else 'join_by_file' }} network
        stdin: "{{ authority.content | b64decode }}"
    - command: on-host nodes_are_ready dns_is_up
      environment: {NODES: "{{ ansible_play_hosts_all | length }}"}
      register: looked
      until: looked.rc == 0
      retries: 600
      delay: 1
      delegate_to: m1
      run_once: true
