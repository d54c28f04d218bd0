context: workload
