//! hookwell-reconcile
