# A complete configuration. docs/configuration.md lists every setting.

# Received images, results and the job table. They hold patient data: keep this on an encrypted disk.
data_dir: /var/lib/fetal-svr

listener:
  ae_title: FETALSVR
  host: 127.0.0.1       # loopback until you name an address that the scanner can reach
  port: 11112
  callers: [SCANNER]    # every other calling AE title is rejected

destinations:
  pacs:
    ae_title: PACS
    host: 127.0.0.1
    port: 4242

# An exam follows the first rule that any of its images matches.
rules:
  - name: fetal-brain
    match:
      callers: [SCANNER]
      attributes:
        Modality: MR
    quiet_seconds: 300  # the exam counts as complete after this long with no new image
    planes: [axial, coronal, sagittal]
    send_to: [pacs]
