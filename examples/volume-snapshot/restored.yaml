# The claim has the name that the new resource's StatefulSet would give it, and must exist before that.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-client-y-db-0
spec:
  accessModes: [ReadWriteOnce]
  dataSource: { apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: client-x-db-3f9a1c }
  resources:
    requests:
      storage: 2Gi
---
apiVersion: demo.chartwright.io/v1alpha1
kind: Database
metadata:
  name: client-y
spec:
  storage:
    size: 2Gi
