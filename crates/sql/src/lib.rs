//! Spark and Flink SQL for lakegate, over DataFusion.
