# A complete configuration. docs/configuration.md lists every setting.
# Check an edit with `fetal-svr config check --config FILE`. A running node reloads the file by itself.

# Received images, results and the job table. They hold patient data: keep this on an encrypted disk.
data_dir: /var/lib/fetal-svr

listener:
  ae_title: FETALSVR
  host: 127.0.0.1       # loopback until you name an address that the scanner can reach
  port: 11112
  callers:              # every other calling AE title is rejected
    - SCANNER
    - ae_title: PACS    # needed for `fetal-svr fetch` and storage commitment
      addresses: [127.0.0.1]

console:
  port: 8080            # on loopback; add its first user with `fetal-svr user add`

destinations:
  pacs:
    ae_title: PACS
    host: 127.0.0.1
    port: 4242

retention:
  delivered_days: 30    # what is undelivered is never removed

# An exam follows the first rule that any of its images matches.
rules:
  - name: fetal-brain
    match:
      attributes:
        Modality: MR
    quiet_seconds: 300  # the exam counts as complete after this long with no new image
    outputs:
      planes: [axial, coronal, sagittal]
    send_to: [pacs]
